from otel_promises._cli import main

main()

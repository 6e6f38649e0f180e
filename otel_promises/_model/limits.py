"""The largest run that is analyzed. A larger one is stored and exported like any other, and is `undecidable`."""

MAX_RUN_RECORDS = 250_000
# Every prompt repeats the history, so the spans of a run weigh far more than its steps do.
MAX_RUN_BYTES = 2**30
MAX_RUN_STEPS = 20_000
MAX_RUN_CHARS = 32_000_000
# Each value of a step is compared with the others, so values beyond this many are skipped.
MAX_STEP_VALUES = 2_000

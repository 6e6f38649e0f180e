# The hooks use the tools in .venv (pip install -e ".[lint]"), so they need no network and agree with .ci/run.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix --force-exclude
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format --force-exclude
        language: system
        types_or: [python, markdown]
      - id: mypy
        name: mypy
        entry: .venv/bin/mypy
        language: system
        files: ^(otel_promises/.*\.py|pyproject\.toml)$
        pass_filenames: false
      - id: import-contract
        name: import contract
        entry: .venv/bin/lint-imports
        language: system
        files: ^(otel_promises/.*\.py|pyproject\.toml)$
        pass_filenames: false

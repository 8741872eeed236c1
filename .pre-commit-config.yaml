# The hooks use the tools of the active environment, so that they agree with `make lint`.
default_install_hook_types: [pre-commit, pre-push]
default_stages: [pre-commit]
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix --force-exclude
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: ruff format --force-exclude
        language: system
        types: [python]
      - id: layers
        name: imports run one way
        entry: lint-imports
        language: system
        files: ^source/
        pass_filenames: false
      - id: changelog
        name: changelog fragments
        entry: python tools/changelog.py check
        language: system
        always_run: true
        pass_filenames: false
        stages: [pre-push]

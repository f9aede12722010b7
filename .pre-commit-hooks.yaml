# Each runs as one process: files that change together must not be split between two.
- id: rnn-migrate
  name: rnn-migrate
  description: Rewrite legacy RLlib models as ModelV2 classes.
  entry: rnn-migrate rewrite --force-exclude
  language: python
  types_or: [python, jupyter]
  require_serial: true

- id: rnn-migrate-check
  name: rnn-migrate (check)
  description: Fail on legacy RLlib models, and change nothing.
  entry: rnn-migrate rewrite --check --force-exclude
  language: python
  types_or: [python, jupyter]
  require_serial: true

# Proving runs the project's code, so it uses the project's own environment, where
# rnn-migrate must be installed with its `verify` extra.
- id: rnn-migrate-verify
  name: rnn-migrate (verify)
  description: Prove that the models in the working tree equal the legacy ones at HEAD.
  entry: rnn-migrate verify
  args: [--against, HEAD, .]
  language: system
  pass_filenames: false
  always_run: true
  stages: [manual]

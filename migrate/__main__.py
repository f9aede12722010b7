"""`python -m rnn_migrate`."""

from rnn_migrate.cli import main

main(prog_name="rnn-migrate")

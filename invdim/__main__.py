"""Runs the command as `python -m invdim`."""

from invdim.cli.main import main

if __name__ == "__main__":
    main(prog_name="invdim")

"""`python -m hotc_modal`, which is also how torchrun starts a command."""

from hotc_modal.cli import main

if __name__ == "__main__":
    raise SystemExit(main())

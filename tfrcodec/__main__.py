"""`python -m tfrcodec`."""

from tfrcodec.cli import main

if __name__ == "__main__":
    main()

"""`python -m edgebf`."""

from edgebf.cli import main

if __name__ == "__main__":
    main()

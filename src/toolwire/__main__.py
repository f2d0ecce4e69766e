"""`python -m toolwire`."""

from toolwire._cli.main import main

if __name__ == "__main__":
    main()

"""`python -m apphabit.cli`."""

from apphabit.cli import main

if __name__ == "__main__":
    main()

"""`python -m apphabit.cli`."""

from apphabit.cli import main

main()

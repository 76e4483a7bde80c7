"""`python -m agenttrafficcop` is the `agenttrafficcop` command."""

from ._cli import main

if __name__ == "__main__":
    main(prog_name="agenttrafficcop")

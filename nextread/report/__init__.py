"""The HTML report of a backtest or a simulation: one file without scripts, to forward or to print."""

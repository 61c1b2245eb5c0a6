"""Log files in, events out in time order; the backtest; the generated newsroom."""

"""How good lists were. The monitor and the backtest share this one copy."""

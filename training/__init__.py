"""Models, their datasets, retraining and offline evaluation."""

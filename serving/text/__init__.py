"""An article's text as tokens and as sentence vectors."""

"""Log files of any format to checked columns, with a count of everything left out."""

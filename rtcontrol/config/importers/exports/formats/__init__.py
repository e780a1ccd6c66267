"""One reader for each format. Each has `recognizes(source)` and `read(source, target)`."""

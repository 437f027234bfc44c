"""Times every feature through each interface."""

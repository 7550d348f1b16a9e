"""The release number, which every stored result records."""

__version__ = "0.5.1"

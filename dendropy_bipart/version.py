"""The release number, which every stored result records."""

__version__ = "0.7.2"

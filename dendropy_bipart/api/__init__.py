"""The functions that programs call, and the `Support` that they hold."""

"""Conversion of files that earlier releases stored. Functions take and return plain data."""

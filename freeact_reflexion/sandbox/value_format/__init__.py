"""Values as bytes that hold only data: JSON, arrays in NumPy's format, and Arrow for columns that are Arrow already.

Host and sandbox both run this package, so it imports nothing else of ours, and keeps to Python 3.10. It does not rest
on Arrow, since either side may lack pyarrow.
"""

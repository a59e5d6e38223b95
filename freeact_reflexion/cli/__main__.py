import os
import sys

# `python -m` puts the current folder first on the path, and sandboxed code may write there.
sys.path[:] = [path for path in sys.path if path not in ("", os.getcwd())]

if __name__ == "__main__":
    from .main import main

    main()

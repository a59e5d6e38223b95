"""Files on the host: the workspace, what may be trusted, and readers and writers of records."""

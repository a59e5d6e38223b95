"""One module per wire protocol. Each imports its SDK, so each is imported only when used."""

"""Statistics, hashes, gates, the ledger and reports. None of it knows a study or the trainer."""

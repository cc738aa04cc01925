"""`python -m graphssl.bench`: time the engine on a made-up or given set, beside its peers."""

"""What every stage stands on: input checks, labels, threads, vectors and progress."""

"""Each library's way to do a job. Import these inside a job, so that a process loads only its own."""

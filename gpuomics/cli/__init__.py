"""The command line. Numerical libraries load only once a command runs, so help is instant."""

"""What is known of x86 CPUs: tables and pure functions."""

"""What is measured beside a transfer's goodput: its cost, its CPU profile and its packet gaps."""

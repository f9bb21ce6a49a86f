"""What all long-running commands share: logs, HTTP and stopping."""

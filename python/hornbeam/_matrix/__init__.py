"""What a DMatrix does with its features: loads them, and bins them in memory or in pages."""

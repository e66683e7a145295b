import mabsa_tf


def clear_cache() -> None:
    """Delete the cached features of training rows."""
    print(f"Freed {mabsa_tf.clear_cache() / 1e6:,.1f} MB.")

"""Files as a failing disk leaves them."""

import random


def flipped_bits(content, count, start=0):
    """Copies of `content`, each with one bit flipped, from byte `start` on."""
    for bit in random.Random(0).sample(range(8 * start, 8 * len(content)), count):
        damaged = bytearray(content)
        damaged[bit // 8] ^= 1 << bit % 8
        yield bytes(damaged)

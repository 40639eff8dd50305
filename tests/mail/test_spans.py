import random

from spamnb.mail.spans import SpanCache, find, has_control


def samples(count):
    rng = random.Random(0)
    for _ in range(count):
        data = bytes(rng.choices(b"<=a \n\0\x7f\x80\xbc\xff", k=rng.randrange(30)))
        start = rng.randint(0, len(data))
        yield data, start, rng.randint(start, len(data))


def test_searches_agree_with_pythons():
    for data, start, end in samples(3000):
        found = data.find(b"<", start, end)
        assert find(data, ord("<"), start, end) == (end if found < 0 else found)
        assert has_control(data[start:end]) == any(code < 32 for code in data[start:end])


def test_a_cache_may_forget_but_never_confuses():
    cache = SpanCache()
    for data, start, end in samples(20_000):
        key = data[start:end]
        assert cache.get(data, start, end) in (None, key)
        cache.put(key, key)
        assert cache.get(data, start, end) == key

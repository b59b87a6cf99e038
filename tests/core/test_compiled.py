from numba.core import caching

from whybox.core.compiled import compiled


def test_a_kernel_runs_where_no_folder_can_be_written(monkeypatch):
    def refuse(locator):
        raise PermissionError("Read-only file system")

    def double(x):
        return 2 * x

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    kernel = compiled()(double)
    assert kernel(21) == 42
    assert kernel.stats.cache_path is None

from past.conftest import _no_pauses, in_process  # noqa: F401
from service.conftest import bus  # noqa: F401
from teaching.conftest import _no_waiting  # noqa: F401

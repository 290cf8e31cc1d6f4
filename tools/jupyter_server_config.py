"""For `make lab`: every kernel starts in the project's root, so that paths mean what they do on the command line."""

from jupyter_server.services.kernels.kernelmanager import AsyncMappingKernelManager
from traitlets.config import get_config


class RootedKernels(AsyncMappingKernelManager):
    async def start_kernel(self, *, path: str | None = None, **options: object) -> str:
        return await super().start_kernel(path="", **options)


c = get_config()
c.ServerApp.kernel_manager_class = RootedKernels

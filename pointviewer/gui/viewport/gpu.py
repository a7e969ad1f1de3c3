"""Thin owners of OpenGL objects. Each needs the viewport's context to be current."""

import time
from collections.abc import Iterable

import numpy as np
from OpenGL import GL
from OpenGL.GL.shaders import compileShader

from pointviewer.bundled import resource_path
from pointviewer.geometry.blocks import BLOCK
from pointviewer.gui.viewport.scene import Attribute

_BLOCKS_AN_UPLOAD = 32
# A driver may clear a new buffer, and one for a whole large cloud would stall the window.
BLOCKS_A_BUFFER = 512


class Program:
    """A linked pair of shaders from the resources.

    A software renderer pays for branches that are not taken, so costly ones depend on `constants`.
    """

    def __init__(self, vertex: str, fragment: str, **constants: int) -> None:
        self._id = GL.glCreateProgram()
        self._locations: dict[str, int] = {}
        defines = [f"#define {name} {int(value)}\n" for name, value in constants.items()]
        for name, kind in ((vertex, GL.GL_VERTEX_SHADER), (fragment, GL.GL_FRAGMENT_SHADER)):
            version, *lines = resource_path("shaders", name).read_text().splitlines(keepends=True)
            GL.glAttachShader(self._id, compileShader("".join([version, *defines, *lines]), kind))
        GL.glLinkProgram(self._id)
        if not GL.glGetProgramiv(self._id, GL.GL_LINK_STATUS):
            raise RuntimeError(f"{vertex} and {fragment} do not link: {GL.glGetProgramInfoLog(self._id)}")

    def use(self, **uniforms: object) -> None:
        GL.glUseProgram(self._id)
        for name, value in uniforms.items():
            if name not in self._locations:
                self._locations[name] = GL.glGetUniformLocation(self._id, name)
            location = self._locations[name]
            numbers = np.asarray(value, np.float32)
            if isinstance(value, int):
                GL.glUniform1i(location, int(value))
            elif numbers.ndim == 2:
                getattr(GL, f"glUniformMatrix{len(numbers)}fv")(
                    location, 1, True, np.ascontiguousarray(numbers)
                )
            else:
                getattr(GL, f"glUniform{numbers.size}f")(location, *numbers.ravel().tolist())


def new_texture() -> int:
    texture = GL.glGenTextures(1)
    GL.glBindTexture(GL.GL_TEXTURE_2D, texture)
    for name in (GL.GL_TEXTURE_MIN_FILTER, GL.GL_TEXTURE_MAG_FILTER):
        GL.glTexParameteri(GL.GL_TEXTURE_2D, name, GL.GL_NEAREST)
    for name in (GL.GL_TEXTURE_WRAP_S, GL.GL_TEXTURE_WRAP_T):
        GL.glTexParameteri(GL.GL_TEXTURE_2D, name, GL.GL_CLAMP_TO_EDGE)
    return int(texture)


class Canvas:
    """A pane's picture with its depths. It outlives the frame, so more points can be drawn into it later."""

    def __init__(self) -> None:
        self.size = (0, 0)
        self.colors, self.depths = new_texture(), new_texture()
        self._framebuffer = GL.glGenFramebuffers(1)

    def bind(self, size: tuple[int, int]) -> None:
        GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, self._framebuffer)
        GL.glViewport(0, 0, *size)
        if size == self.size:
            return
        self.size = size
        for texture, attachment, stored, layout, kind in (
            (self.colors, GL.GL_COLOR_ATTACHMENT0, GL.GL_RGBA8, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE),
            (
                self.depths,
                GL.GL_DEPTH_ATTACHMENT,
                GL.GL_DEPTH_COMPONENT32F,
                GL.GL_DEPTH_COMPONENT,
                GL.GL_FLOAT,
            ),
        ):
            GL.glBindTexture(GL.GL_TEXTURE_2D, texture)
            GL.glTexImage2D(GL.GL_TEXTURE_2D, 0, stored, *size, 0, layout, kind, None)
            GL.glFramebufferTexture2D(GL.GL_FRAMEBUFFER, attachment, GL.GL_TEXTURE_2D, texture, 0)


class Buffers:
    """The GPU's copies of the attributes on show, each in pieces of BLOCKS_A_BUFFER blocks."""

    def __init__(self) -> None:
        self._ids: dict[Attribute, dict[int, int]] = {}
        self.uploaded_bytes = 0

    def update(self, attributes: Iterable[Attribute], seconds: float) -> bool:
        """Upload stale blocks for about `seconds`, and free all others. True once nothing is stale."""
        deadline, needed = time.perf_counter() + seconds, dict.fromkeys(attributes)
        for unused in self._ids.keys() - needed.keys():
            for buffer in self._ids.pop(unused).values():
                GL.glDeleteBuffers(1, [buffer])
        for attribute in needed:
            if attribute not in self._ids:
                self._ids[attribute], attribute.stale[:] = {}, True
            while attribute.stale.any():
                if time.perf_counter() > deadline:
                    return False
                self._upload_run(attribute)
        return True

    def bind(self, attributes: list[Attribute | None], piece: int = 0) -> None:
        for location, attribute in enumerate(attributes):
            if attribute is None:
                GL.glDisableVertexAttribArray(location)
                continue
            GL.glBindBuffer(GL.GL_ARRAY_BUFFER, self._ids[attribute][piece])
            GL.glEnableVertexAttribArray(location)
            if location == 0:
                GL.glVertexAttribPointer(location, 3, GL.GL_FLOAT, False, 0, None)
            elif location == 3:
                GL.glVertexAttribPointer(location, 4, GL.GL_UNSIGNED_BYTE, True, 0, None)
            else:
                GL.glVertexAttribIPointer(location, 1, GL.GL_UNSIGNED_SHORT, 0, None)

    def draw(self, attributes: list[Attribute | None], firsts: np.ndarray, counts: np.ndarray) -> None:
        """Of each block, `counts` points from its point `firsts` on."""
        for piece, start in enumerate(range(0, len(counts), BLOCKS_A_BUFFER)):
            blocks = np.flatnonzero(counts[start : start + BLOCKS_A_BUFFER])
            if len(blocks):
                self.bind(attributes, piece)
                ranges = np.array([blocks * BLOCK + firsts[start + blocks], counts[start + blocks]], np.int32)
                GL.glMultiDrawArrays(GL.GL_POINTS, ranges[0], ranges[1], len(blocks))
                GL.glFlush()  # so that this piece is rasterized while the next is transformed

    def _upload_run(self, attribute: Attribute) -> None:
        first = int(attribute.stale.argmax())
        piece, place = divmod(first, BLOCKS_A_BUFFER)
        most = min(_BLOCKS_AN_UPLOAD, BLOCKS_A_BUFFER - place)
        last = first + int(np.append(attribute.stale[first : first + most], False).argmin())
        attribute.stale[first:last] = False
        values = np.ascontiguousarray(attribute.fetch(slice(first * BLOCK, last * BLOCK)))
        ids, point_bytes = self._ids[attribute], values[:1].nbytes
        if piece not in ids:
            ids[piece] = int(GL.glGenBuffers(1))
            GL.glBindBuffer(GL.GL_ARRAY_BUFFER, ids[piece])
            points = min(BLOCKS_A_BUFFER * BLOCK, attribute.count - piece * BLOCKS_A_BUFFER * BLOCK)
            GL.glBufferData(GL.GL_ARRAY_BUFFER, points * point_bytes, None, GL.GL_DYNAMIC_DRAW)
        GL.glBindBuffer(GL.GL_ARRAY_BUFFER, ids[piece])
        GL.glBufferSubData(GL.GL_ARRAY_BUFFER, place * BLOCK * point_bytes, values.nbytes, values)
        self.uploaded_bytes += values.nbytes

"""Thin owners of OpenGL objects. Each needs the viewport's context to be current."""

import time
from collections.abc import Iterable

import numpy as np
from OpenGL import GL
from OpenGL.GL.shaders import compileShader

from pointviewer.bundled import resource_path
from pointviewer.gui.viewport.scene import Attribute
from pointviewer.labeling.index import BLOCK

_BLOCKS_AN_UPLOAD = 32


class Program:
    def __init__(self, name: str) -> None:
        self._id = GL.glCreateProgram()
        for suffix, kind in (("vert", GL.GL_VERTEX_SHADER), ("frag", GL.GL_FRAGMENT_SHADER)):
            GL.glAttachShader(
                self._id, compileShader(resource_path("shaders", f"{name}.{suffix}").read_text(), kind)
            )
        GL.glLinkProgram(self._id)
        if not GL.glGetProgramiv(self._id, GL.GL_LINK_STATUS):
            raise RuntimeError(f"the {name} shaders do not link: {GL.glGetProgramInfoLog(self._id)}")

    def use(self, **uniforms: object) -> None:
        GL.glUseProgram(self._id)
        for name, value in uniforms.items():
            location = GL.glGetUniformLocation(self._id, name)
            numbers = np.asarray(value, np.float32)
            if isinstance(value, int):
                GL.glUniform1i(location, int(value))
            elif numbers.ndim == 2:
                GL.glUniformMatrix4fv(location, 1, True, np.ascontiguousarray(numbers))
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
    """The GPU's copies of the attributes on show."""

    def __init__(self) -> None:
        self._ids: dict[Attribute, int] = {}
        self.uploaded_bytes = 0

    def update(self, attributes: Iterable[Attribute], seconds: float) -> bool:
        """Upload stale blocks for about `seconds`, and free all others. True once nothing is stale."""
        deadline, needed = time.perf_counter() + seconds, dict.fromkeys(attributes)
        for unused in self._ids.keys() - needed.keys():
            GL.glDeleteBuffers(1, [self._ids.pop(unused)])
        for attribute in needed:
            if attribute not in self._ids:
                self._allocate(attribute)
            GL.glBindBuffer(GL.GL_ARRAY_BUFFER, self._ids[attribute])
            while attribute.stale.any():
                if time.perf_counter() > deadline:
                    return False
                self._upload_run(attribute)
        return True

    def bind(self, attributes: list[Attribute | None]) -> None:
        for location, attribute in enumerate(attributes):
            if attribute is None:
                GL.glDisableVertexAttribArray(location)
                continue
            GL.glBindBuffer(GL.GL_ARRAY_BUFFER, self._ids[attribute])
            GL.glEnableVertexAttribArray(location)
            if location == 0:
                GL.glVertexAttribPointer(location, 3, GL.GL_FLOAT, False, 0, None)
            elif location == 3:
                GL.glVertexAttribPointer(location, 4, GL.GL_UNSIGNED_BYTE, True, 0, None)
            else:
                GL.glVertexAttribIPointer(location, 1, GL.GL_UNSIGNED_SHORT, 0, None)

    def _allocate(self, attribute: Attribute) -> None:
        self._ids[attribute] = int(GL.glGenBuffers(1))
        GL.glBindBuffer(GL.GL_ARRAY_BUFFER, self._ids[attribute])
        size = attribute.count * attribute.fetch(slice(0, 1)).nbytes
        GL.glBufferData(GL.GL_ARRAY_BUFFER, size, None, GL.GL_DYNAMIC_DRAW)
        attribute.stale[:] = True

    def _upload_run(self, attribute: Attribute) -> None:
        first = int(attribute.stale.argmax())
        last = first + int(np.append(attribute.stale[first : first + _BLOCKS_AN_UPLOAD], False).argmin())
        attribute.stale[first:last] = False
        values = np.ascontiguousarray(attribute.fetch(slice(first * BLOCK, last * BLOCK)))
        GL.glBufferSubData(GL.GL_ARRAY_BUFFER, first * BLOCK * values[:1].nbytes, values.nbytes, values)
        self.uploaded_bytes += values.nbytes

"""Thin owners of OpenGL objects. Each needs the viewport's context to be current."""

import ctypes

import numpy as np
from OpenGL import GL
from OpenGL.GL.shaders import compileShader
from OpenGL.raw.GL.VERSION import GL_1_0

from pointviewer.bundled import resource_path
from pointviewer.gui.viewport.scene import VERTEX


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


def draws_in_software() -> bool:
    name = GL.glGetString(GL.GL_RENDERER).lower()
    return any(word in name for word in (b"llvmpipe", b"software", b"basic render", b"swiftshader"))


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
                GL.GL_DEPTH_STENCIL_ATTACHMENT,
                GL.GL_DEPTH24_STENCIL8,  # as Qt's own, or they could not be copied there
                GL.GL_DEPTH_STENCIL,
                GL.GL_UNSIGNED_INT_24_8,
            ),
        ):
            GL.glBindTexture(GL.GL_TEXTURE_2D, texture)
            # The plain call, since PyOpenGL's own does not know the type of the depths.
            GL_1_0.glTexImage2D(GL.GL_TEXTURE_2D, 0, stored, *size, 0, layout, kind, None)
            GL.glFramebufferTexture2D(GL.GL_FRAMEBUFFER, attachment, GL.GL_TEXTURE_2D, texture, 0)

    def copy_depths(self, left: int, bottom: int) -> None:
        """Into the framebuffer that is drawn to."""
        GL.glBindFramebuffer(GL.GL_READ_FRAMEBUFFER, self._framebuffer)
        target = left, bottom, left + self.size[0], bottom + self.size[1]
        GL.glBlitFramebuffer(
            0, 0, *self.size, *target, GL.GL_DEPTH_BUFFER_BIT | GL.GL_STENCIL_BUFFER_BIT, GL.GL_NEAREST
        )


class VertexBuffer:
    """Points on the GPU, each a VERTEX."""

    def __init__(self) -> None:
        self._id, self._layout = int(GL.glGenBuffers(1)), int(GL.glGenVertexArrays(1))
        GL.glBindVertexArray(self._layout)
        GL.glBindBuffer(GL.GL_ARRAY_BUFFER, self._id)
        assert VERTEX.fields
        position, label, predicted, tint = (ctypes.c_void_p(field[1]) for field in VERTEX.fields.values())
        GL.glVertexAttribPointer(0, 3, GL.GL_FLOAT, False, VERTEX.itemsize, position)
        GL.glVertexAttribIPointer(1, 1, GL.GL_UNSIGNED_SHORT, VERTEX.itemsize, label)
        GL.glVertexAttribIPointer(2, 1, GL.GL_UNSIGNED_SHORT, VERTEX.itemsize, predicted)
        GL.glVertexAttribPointer(3, 4, GL.GL_UNSIGNED_BYTE, True, VERTEX.itemsize, tint)
        for location in range(4):
            GL.glEnableVertexAttribArray(location)

    def free(self) -> None:
        GL.glDeleteVertexArrays(1, [self._layout])
        GL.glDeleteBuffers(1, [self._id])

    def reserve(self, capacity: int) -> None:
        """What it held is lost."""
        GL.glBindBuffer(GL.GL_ARRAY_BUFFER, self._id)
        GL.glBufferData(GL.GL_ARRAY_BUFFER, capacity * VERTEX.itemsize, None, GL.GL_DYNAMIC_DRAW)

    def write(self, start: int, vertices: np.ndarray) -> None:
        GL.glBindBuffer(GL.GL_ARRAY_BUFFER, self._id)
        GL.glBufferSubData(GL.GL_ARRAY_BUFFER, start * VERTEX.itemsize, vertices.view(np.uint8))

    def draw_runs(self, starts: np.ndarray, counts: np.ndarray) -> None:
        GL.glBindVertexArray(self._layout)
        GL.glMultiDrawArrays(GL.GL_POINTS, starts.astype(np.int32), counts.astype(np.int32), len(counts))

    def draw(self, vertices: np.ndarray) -> None:
        """They replace what it held."""
        GL.glBindVertexArray(self._layout)
        GL.glBindBuffer(GL.GL_ARRAY_BUFFER, self._id)
        GL.glBufferData(GL.GL_ARRAY_BUFFER, vertices.view(np.uint8), GL.GL_STREAM_DRAW)
        GL.glDrawArrays(GL.GL_POINTS, 0, len(vertices))
        GL.glFlush()  # so that these are rasterized while the next are prepared

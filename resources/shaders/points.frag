#version 330 core

flat in vec3 color;
out vec4 fragment;

void main() {
    vec2 offset = 2.0 * gl_PointCoord - 1.0;
    float outward = dot(offset, offset);
    if (outward > 1.0) discard;
    fragment = vec4(color * (1.0 - 0.16 * outward * outward), 1.0);
}

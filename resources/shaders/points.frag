#version 330 core

flat in vec4 look;
out vec4 fragment;

void main() {
    vec2 offset = 2.0 * gl_PointCoord - 1.0;
    float outward = dot(offset, offset);
    if (outward > 1.0) discard;
    fragment = vec4(look.rgb * (1.0 - look.a * outward * outward), 1.0);
}

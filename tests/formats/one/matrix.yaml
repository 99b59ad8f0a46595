version: 1
axes: {word: [one]}
images:
  base: {ref: "format-one:1"}
  top: {build: image, from: base, args: {WORD: "${word}"}}
tests:
  cloned:
    image: top
    source: {git: "file:///tmp/format-one/repo", ref: main}
    run: grep one word
  packed:
    image: top
    source:
      url: file:///tmp/format-one/words.tar
      sha256: 446f1c3d82618d12e1ae2a93e92839a6793a55d07ba43382089a6ee77de60a17
    run: grep packed word

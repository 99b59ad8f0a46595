LINK ?= shared
PREFIX ?= /usr/local
LIBRARY_static = libgreet.a
LIBRARY_shared = libgreet.so

hello: hello.c $(LIBRARY_$(LINK))
	$(CC) $(CFLAGS) -o $@ $^ -Wl,-rpath,'$$ORIGIN/../lib'

libgreet.a: greet.o
	$(AR) rcs $@ $^

libgreet.so: greet.c
	$(CC) $(CFLAGS) -shared -fPIC -Wl,-soname,$@ -o $@ $^

install: hello
	install -D -t "$(PREFIX)/bin" hello
	install -D -t "$(PREFIX)/lib" $(LIBRARY_$(LINK))

PREFIX ?= /usr/local
CXXFLAGS = -std=c++20 -O2 -Wall -Wextra -Werror
# RPATH, unlike RUNPATH, also serves the libraries that these libraries need.
LDFLAGS = -s -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/../lib/quicrig-sim'
LDLIBS = -lns3-internet -lns3-point-to-point -lns3-network -lns3-core
OBJECTS = $(patsubst %.cc,%.o,$(wildcard *.cc))

quicrig-sim: $(OBJECTS)
	$(CXX) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(OBJECTS): $(wildcard *.h)

# Debian ships all of ns-3's modules as one package, so the few in use are copied instead.
.PHONY: install
install: quicrig-sim
	install -D -t $(PREFIX)/bin $<
	install -D -m 644 -t $(PREFIX)/lib/quicrig-sim \
	    $$(ldd $< | awk '/libns3|libgsl|libsqlite/ { print $$3 }')
	install -D -m 644 /usr/share/doc/libns3-dev/copyright $(PREFIX)/share/doc/ns-3/copyright
	install -D -m 644 /usr/share/doc/libgsl28/copyright $(PREFIX)/share/doc/gsl/copyright

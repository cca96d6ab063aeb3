# The emulated SR-IOV testbed. It needs Docker and OpenSSH's client, and neither KVM nor a card.
HARDWARE_TESTS ?= runner/testbed

.PHONY: test-hardware test-vfs

test-hardware: .venv/dev base
	@command -v ssh-keygen > /dev/null || .ci/install openssh-client
	$(BIN)/pytest --durations=0 --durations-min=5 $(HARDWARE_TESTS)

# Its main case, in eight minutes.
test-vfs: HARDWARE_TESTS = runner/testbed/test_vfs.py -k take_turns
test-vfs: test-hardware

# The emulated SR-IOV testbed. It needs Docker and OpenSSH's client, and neither KVM nor a card.
HARDWARE_TESTS ?= runner/testbed
LABS ?= 2

.PHONY: test-hardware test-restoration

test-hardware: .venv/dev base
	@command -v ssh-keygen > /dev/null || .ci/install openssh-client
	@# A guest keeps little more than one core busy.
	$(BIN)/pytest --numprocesses=$(LABS) --dist=loadfile --durations=0 --durations-min=5 $(HARDWARE_TESTS)

# The case that CI runs.
test-restoration: HARDWARE_TESTS = runner/testbed/test_vfs.py -k killed
test-restoration: LABS = 0
test-restoration: test-hardware

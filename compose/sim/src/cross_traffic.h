// Simulated flows that compete for the link towards the client.
#pragma once

#include "link.h"

// Builds the scenario's flow, if it has one, and returns what starts it.
std::function<void()> prepare_cross_traffic(const Scenario& scenario, Link& link);

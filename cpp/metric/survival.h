// The metrics of survival times.
#pragma once

#include "metric/metric.h"

namespace hornbeam {

// The mean, over events, of -ln(the event's hazard over all the hazard then at risk).
Metric make_cox_metric(const MetricSetup& setup);
// The mean negative log likelihood of FailureTime.
Metric make_aft_metric(const MetricSetup& setup);
// The share of predicted times that fall within their bounds.
Metric make_interval_metric(const MetricSetup& setup);

}  // namespace hornbeam

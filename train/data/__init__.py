"""From samples to batches: encoding, prefix trees and the order of steps."""

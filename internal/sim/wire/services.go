package wire

func builtInServices() map[string]Service {
	return map[string]Service{"sts": newSTS()}
}
